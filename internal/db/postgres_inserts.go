package db

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// PostgreSQL spends more on starting an INSERT than on its row, so a batch's
// like inserts go as one statement. Each count of rows is another prepared
// statement, which is why there are few.
var rowsAtOnce = [...]int{16, 8, 4, 2, 1}

var oneRowInsert = regexp.MustCompile(`^(INSERT INTO (\w+) \([\w\s,]+\)\s+VALUES )(\([$\w\s,]+\))( ON CONFLICT DO NOTHING)?$`)

// An insertForm is an INSERT of one row, rewritten for each of rowsAtOnce.
type insertForm struct {
	table string
	sql   [len(rowsAtOnce)]string
}

// insertForms remembers each statement's form, or nil if it is no such INSERT.
type insertForms struct{ bySQL sync.Map }

func (f *insertForms) of(sql string, args int) *insertForm {
	if !strings.HasPrefix(sql, "INSERT") {
		return nil
	}
	form, known := f.bySQL.Load(sql)
	if !known {
		form, _ = f.bySQL.LoadOrStore(sql, newInsertForm(sql, args))
	}
	return form.(*insertForm)
}

func newInsertForm(sql string, args int) *insertForm {
	parts := oneRowInsert.FindStringSubmatch(sql)
	if parts == nil || args == 0 {
		return nil
	}
	head, row, tail := parts[1], parts[3], parts[4]
	rows := make([]string, rowsAtOnce[0])
	for i := range rows {
		rows[i] = placeholder.ReplaceAllStringFunc(row, func(name string) string {
			n, _ := strconv.Atoi(name[1:]) // digits, by the pattern
			return "$" + strconv.Itoa(i*args+n)
		})
	}
	form := &insertForm{table: parts[2]}
	for i, count := range rowsAtOnce {
		form.sql[i] = head + strings.Join(rows[:count], ", ") + tail
	}
	return form
}

// heldInserts are rows of one form that have not been queued yet.
type heldInserts struct {
	form   *insertForm
	rows   int
	values []any
}

func (s *pipeline) hold(form *insertForm, values []any) {
	s.release(func(other *insertForm) bool { return other != form && other.table == form.table })
	i := slices.IndexFunc(s.held, func(h heldInserts) bool { return h.form == form })
	if i < 0 {
		i, s.held = len(s.held), append(s.held, heldInserts{form: form})
	}
	s.held[i].rows++
	s.held[i].values = append(s.held[i].values, values...)
}

// release queues the held rows of the forms that are due.
func (s *pipeline) release(due func(*insertForm) bool) {
	s.held = slices.DeleteFunc(s.held, func(h heldInserts) bool {
		if !due(h.form) {
			return false
		}
		width := len(h.values) / h.rows
		for i, count := range rowsAtOnce {
			for n := count * width; len(h.values) >= n; h.values = h.values[n:] {
				s.queued.Queue(h.form.sql[i], h.values[:n]...)
			}
		}
		return true
	})
}

func (s *pipeline) releaseAll() { s.release(func(*insertForm) bool { return true }) }
