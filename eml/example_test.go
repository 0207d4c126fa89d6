package eml_test

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/postern-relay/postern/eml"
)

const order = `From: =?iso-8859-1?q?Caf=E9?= <shop@example.com>
To: bo@example.org
Bcc: archive@example.com
Subject: Your order
Content-Type: multipart/mixed; boundary=b

--b

The receipt is attached.
--b
Content-Type: text/csv
Content-Disposition: attachment; filename=receipt 7.csv
Content-Transfer-Encoding: base64

dGVhLDMuNTAK
--b--
`

func ExampleParse() {
	m, err := eml.Parse([]byte(order))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: %s\n%s\n", m.From[0].Name, m.Subject, m.Text)
	for _, a := range m.Attachments {
		fmt.Printf("%s, %d bytes: ", a.Filename, a.Size)
		if _, err := a.WriteTo(os.Stdout); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(m.Defects)
	// Output:
	// Café: Your order
	// The receipt is attached.
	// receipt 7.csv, 9 bytes: tea,3.50
	// [{invalid_parameter 1.2}]
}

func ExampleScan() {
	summary, err := eml.Scan([]byte(order))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.Subject, "for", summary.To[0].Address)

	_, err = eml.Scan([]byte(`{"subject": "Your order"}`))
	fmt.Println(err)
	// Output:
	// Your order for bo@example.org
	// not an e-mail: it is JSON; give the message's own bytes, with nothing around them
}

func ExampleLimits() {
	_, err := eml.Limits{MIMEParts: 2}.Parse([]byte(order))
	if tooLarge, ok := errors.AsType[*eml.LimitError](err); ok {
		fmt.Println(tooLarge.Limit, "was passed at part", tooLarge.Part)
	}
	// Output: mime_parts was passed at part 1.2
}

func ExampleSplit() {
	raw := []byte("To: bo@example.org\nBcc: archive@example.com\n\nHello.")
	layout, err := eml.Split(raw)
	if err != nil {
		log.Fatal(err)
	}
	header := layout.AppendHeader(nil, "Bcc")
	fmt.Printf("%q %q\n", header, raw[layout.Body:])
	// Output: "To: bo@example.org\r\n" "Hello."
}

func ExampleMessage_AppendJSON() {
	m, err := eml.Parse([]byte("Subject: Hi\r\n\r\nHello."))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", m.AppendJSON(nil))
	// Output:
	// {"subject":"Hi","message_id":"","date":null,"from":[],"to":[],"cc":[],"bcc":[],"reply_to":[],"in_reply_to":[],"references":[],"headers":[{"name":"Subject","value":"Hi"}],"text":"Hello.","html":"","attachments":[],"defects":[]}
}
