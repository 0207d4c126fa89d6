package mailclient_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/mailclient"
)

func ExampleClient_Submit() {
	server := exampleServer()
	defer server.Close()
	client, err := mailclient.New(server.URL, "the-api-key", nil)
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()

	invoice := mailclient.Submission{
		Raw: []byte("From: shop@example.com\r\nTo: bo@example.org\r\nSubject: Your invoice\r\n\r\nThank you.\r\n"),
		Key: "invoice-1042", // the same after a crash, so the invoice goes out once
	}
	for range 2 {
		receipt, err := client.Submit(context.Background(), invoice)
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Println(receipt.Status, "replayed:", receipt.Replayed)
	}
	// Output:
	// queued replayed: false
	// queued replayed: true
}

func ExampleRefused() {
	server := exampleServer()
	defer server.Close()
	client, err := mailclient.New(server.URL, "the-api-key", nil)
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()

	_, err = client.Submit(context.Background(), mailclient.Submission{Raw: []byte(`{"subject": "not mail"}`)})
	switch {
	case err == nil:
		fmt.Println("accepted")
	case mailclient.Refused(err):
		problem, _ := errors.AsType[*mailclient.Problem](err)
		fmt.Println("mend the message:", problem.Code)
	case mailclient.Temporary(err):
		failure, _ := errors.AsType[*mailclient.SubmitError](err)
		fmt.Println("submit it later with the key", failure.Key)
	default:
		fmt.Println("mend the server's address or the API key:", err)
	}
	// Output: mend the message: invalid_email
}

func ExampleSubmitAll() {
	server := exampleServer()
	defer server.Close()
	client, err := mailclient.New(server.URL, "the-api-key", nil)
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()

	newsletter := func(yield func(string, mailclient.Submission) bool) {
		for _, reader := range []string{"ann@example.org", "bo@example.org", "ann@example.org"} {
			s := mailclient.Submission{
				Raw:      []byte("From: news@example.com\r\nSubject: January\r\n\r\nHello.\r\n"),
				Envelope: mailclient.Envelope{To: []string{reader}},
				Minimal:  true,
			}
			s.Key = s.ContentKey() // a rerun sends only what is missing
			if !yield(reader, s) {
				return
			}
		}
	}
	for reader, result := range mailclient.SubmitAll(context.Background(), client, newsletter) {
		if result.Err != nil {
			log.Print(reader, ": ", result.Err)
			continue
		}
		fmt.Println(reader, "replayed:", result.Receipt.Replayed)
	}
	// Output:
	// ann@example.org replayed: false
	// bo@example.org replayed: false
	// ann@example.org replayed: true
}

// exampleServer stands in for "postern serve".
func exampleServer() *httptest.Server {
	var keys sync.Map
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		raw, _ := io.ReadAll(r.Body)
		if _, err := eml.Scan(raw); err != nil {
			refuse(http.StatusUnprocessableEntity, mailclient.CodeInvalidEmail)(w, r)
			return
		}
		if _, known := keys.LoadOrStore(keyOf(r), true); known {
			w.Header().Set("Idempotent-Replayed", "true")
		}
		accept(w, r)
	}))
}
