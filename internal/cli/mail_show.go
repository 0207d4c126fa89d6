package cli

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/printable"
)

// showMessage leaves a failure to write to the caller's Flush.
func showMessage(out *bufio.Writer, name string, m *eml.Message) {
	fmt.Fprintln(out, name)
	showTable(out, "Header", headerRows(m))
	showText(out, "Text", m.Text)
	showText(out, "HTML", m.HTML)
	showTable(out, "MIME tree", treeRows(m))

	var attachments, defects, limits [][]string
	for i, a := range m.Attachments {
		attachments = append(attachments, []string{fmt.Sprint(i), a.ContentType, humanize.IBytes(uint64(a.Size)), a.Filename})
	}
	for _, d := range m.Defects {
		defects = append(defects, []string{d.Part, d.Code})
	}
	for _, u := range m.Usage {
		limits = append(limits, []string{string(u.Limit), gauge(u), fmt.Sprintf("%10s of %s", humanize.Comma(int64(u.Used)), humanize.Comma(int64(u.Maximum)))})
	}
	showTable(out, "Attachments", attachments)
	showTable(out, "Defects, all repaired", defects)
	showTable(out, "Limits", limits)
}

func headerRows(m *eml.Message) (rows [][]string) {
	add := func(name, value string) {
		if value != "" {
			rows = append(rows, []string{name, value})
		}
	}
	add("From", showAddresses(m.From))
	add("To", showAddresses(m.To))
	add("Cc", showAddresses(m.Cc))
	add("Bcc", showAddresses(m.Bcc))
	add("Reply-To", showAddresses(m.ReplyTo))
	add("Subject", m.Subject)
	if m.Date != nil {
		add("Date", m.Date.Format(time.RFC1123Z))
	}
	add("Message-ID", m.MessageID)
	add("In-Reply-To", strings.Join(m.InReplyTo, " "))
	return rows
}

func showAddresses(list []eml.Address) string {
	shown := make([]string, len(list))
	for i, a := range list {
		shown[i] = a.String()
	}
	return strings.Join(shown, ", ")
}

func treeRows(m *eml.Message) (rows [][]string) {
	for _, part := range m.Parts {
		facts := slices.DeleteFunc([]string{part.Charset, part.Encoding, part.Filename}, func(s string) bool { return s == "" })
		rows = append(rows, []string{
			strings.Repeat("  ", part.Depth-1) + part.Path + " " + part.ContentType,
			humanize.IBytes(uint64(part.End - part.Body)),
			strings.Join(append([]string{string(part.Role)}, facts...), ", "),
		})
	}
	return rows
}

// gauge rounds up, so that only an unused limit looks empty.
func gauge(u eml.Usage) string {
	const width = 20
	filled := (u.Used*width + u.Maximum - 1) / u.Maximum
	return strings.Repeat("█", filled) + strings.Repeat("·", width-filled)
}

func showTable(out io.Writer, title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(out, "\n%s\n", title)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = printable.Line(cell)
		}
		fmt.Fprintf(table, "  %s\n", strings.Join(cells, "\t"))
	}
	_ = table.Flush() // out remembers its error
}

// showText marks each line, so that mail cannot pass for the report around it.
func showText(out io.Writer, title, text string) {
	const mostLines, mostBytes = 20, 2000
	if text == "" {
		return
	}
	fmt.Fprintf(out, "\n%s\n", title)
	start := text
	if len(text) > mostBytes {
		start = strings.ToValidUTF8(text[:mostBytes], "")
	}
	lines, shown := 0, 0
	for line := range strings.Lines(start) {
		if lines++; lines > mostLines {
			break
		}
		shown += len(line)
		fmt.Fprintf(out, "  │ %s\n", printable.Text(strings.TrimSuffix(line, "\n")))
	}
	if shown < len(text) {
		fmt.Fprintf(out, "  and %s more; --json gives it all\n", humanize.IBytes(uint64(len(text)-shown)))
	}
}
