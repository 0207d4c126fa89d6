package eml_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/mailgen"
	"github.com/postern-relay/postern/internal/stdmail"
)

var corpus = flag.String("corpus", "", "a `folder` of real messages, one in each .eml or .txt file, for the benchmarks")

type workload struct {
	name     string
	messages [][]byte
}

func workloads(b *testing.B) []workload {
	one := func(name string, raw []byte) workload { return workload{name, [][]byte{raw}} }
	list := []workload{
		one("base64-10MiB", mailgen.Base64(eml.MaxBytes)),
		one("base64-100KiB", mailgen.Base64(100<<10)),
		one("quoted-printable-100KiB", mailgen.QuotedPrintable(100<<10)),
		one("quoted-printable-10MiB", mailgen.QuotedPrintable(eml.MaxBytes)),
		one("parts-200", mailgen.Parts(200)),
		one("typical-2KiB", mailgen.Typical(1, 2<<10)),
		one("typical-20KiB", mailgen.Typical(1, 20<<10)),
		one("typical-1MiB", mailgen.Typical(1, 1<<20)),
		one("latin1-100KiB", inCharset(b, "iso-8859-1", "Die Lieferung für März ist unterwegs und kommt am Montag an.")),
		one("koi8-100KiB", inCharset(b, "koi8-r", "Ваш заказ отправлен и прибудет в понедельник.")),
		one("gbk-100KiB", inCharset(b, "gbk", "您的订单已发货，将于周一送达。请查收附件中的发票。")),
		one("iso-2022-jp-100KiB", inCharset(b, "iso-2022-jp", "ご注文の商品を発送しました。月曜日に到着します。")),
	}
	if *corpus == "" {
		return list
	}
	var messages [][]byte
	err := filepath.WalkDir(*corpus, func(path string, _ fs.DirEntry, err error) error {
		if ext := filepath.Ext(path); ext == ".eml" || ext == ".txt" {
			raw := readFile(b, path)
			if layout, err := eml.Split(raw); err == nil {
				messages = append(messages, raw[layout.Start:]) // net/mail takes no mbox line
			}
		}
		return err
	})
	if err != nil || len(messages) == 0 {
		b.Fatalf("no messages in %s: %v", *corpus, err)
	}
	return append(list, workload{"real", messages})
}

func inCharset(tb testing.TB, label, line string) []byte {
	enc, err := htmlindex.Get(label)
	if err == nil {
		line, err = enc.NewEncoder().String(line + "\r\n")
	}
	if err != nil {
		tb.Fatal(err)
	}
	return fmt.Appendf(nil, "%sContent-Type: text/plain; charset=%s\r\n\r\n%s", head, label, strings.Repeat(line, 100<<10/len(line)))
}

// BenchmarkParse decodes every part and hashes nothing.
func BenchmarkParse(b *testing.B) {
	readers := []struct {
		name string
		read func(raw []byte)
	}{
		// Errors are left to the tests: the standard library refuses some real mail.
		{"eml", func(raw []byte) { _, _ = eml.Parse(raw) }},
		{"scan", func(raw []byte) { _, _ = eml.Scan(raw) }},
		{"stdlib", func(raw []byte) { _, _ = stdmail.Read(raw, false) }},
	}
	for _, w := range workloads(b) {
		for _, r := range readers {
			b.Run(w.name+"/"+r.name, func(b *testing.B) {
				b.SetBytes(int64(len(bytes.Join(w.messages, nil))))
				b.ReportAllocs()
				for b.Loop() {
					for _, raw := range w.messages {
						r.read(raw)
					}
				}
			})
		}
	}
}

func BenchmarkJSON(b *testing.B) {
	raw := mailgen.Typical(1, 20<<10)
	m := parse(b, raw)
	b.Run("AppendJSON", func(b *testing.B) {
		b.SetBytes(int64(len(raw)))
		for b.Loop() {
			m.AppendJSON(nil)
		}
	})
	b.Run("reflection", func(b *testing.B) {
		b.SetBytes(int64(len(raw)))
		for b.Loop() {
			if _, err := json.Marshal((*plainMessage)(m)); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// plainMessage is a Message without its own MarshalJSON.
type plainMessage eml.Message
