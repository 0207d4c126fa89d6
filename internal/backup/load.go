package backup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postern-relay/postern/internal/db"
)

// A transaction of the restore ends at either limit.
const (
	batchRows  = 2000
	batchBytes = 8 << 20
)

// loader inserts a backup's rows in batches.
type loader struct {
	db     *db.DB
	tables []db.Table

	// The current table.
	insert string
	types  []db.Type
	body   bodyColumns

	// The current batch.
	rows   []db.Args
	bytes  int
	staged []db.Staged
}

// startTable takes only names that the store has, so none can carry SQL.
func (l *loader) startTable(ctx context.Context, payload []byte) error {
	if err := l.flush(ctx); err != nil {
		return err
	}
	values, err := parseValues(payload)
	if err != nil || len(values) < 2 {
		return damaged("a table has no columns")
	}
	names := make([]string, len(values))
	for i, value := range values {
		name, _ := value.([]byte)
		names[i] = string(name)
	}
	name, columns := names[0], names[1:]
	i := slices.IndexFunc(l.tables, func(t db.Table) bool { return t.Name == name })
	if i < 0 {
		return fmt.Errorf("the backup has a table %q, which this store lacks", name)
	}
	table, placeholders := l.tables[i], make([]string, len(columns))
	l.types = l.types[:0]
	for i, column := range columns {
		at := slices.Index(table.ColumnNames(), column)
		if at < 0 {
			return fmt.Errorf("the backup's table %q has a column %q, which this store lacks", name, column)
		}
		l.types, placeholders[i] = append(l.types, table.Columns[at].Type), fmt.Sprint("$", i+1)
	}
	l.insert = `INSERT INTO ` + name + ` (` + quoteAll(columns) + `) VALUES (` + strings.Join(placeholders, ", ") + `)`
	l.body = findBody(columns)
	return nil
}

func (l *loader) add(ctx context.Context, payload []byte) error {
	row, err := parseValues(payload)
	if err != nil || len(row) != len(l.types) || l.insert == "" {
		return damaged("a row does not fit its table")
	}
	for i, value := range row {
		if text, ok := value.([]byte); ok && l.types[i] == db.Text {
			row[i] = string(text)
		} else if n, ok := value.(int64); ok && l.types[i] == db.Boolean {
			row[i] = n != 0
		}
	}
	if l.body.present() {
		if err := l.stage(ctx, row); err != nil {
			return err
		}
	}
	l.rows, l.bytes = append(l.rows, row), l.bytes+len(payload)
	if len(l.rows) < batchRows && l.bytes < batchBytes {
		return nil
	}
	return l.flush(ctx)
}

func (l *loader) stage(ctx context.Context, row []any) error {
	row[l.body.extent] = nil
	data, ok := row[l.body.body].([]byte)
	if !ok {
		return nil // the row's content has been erased
	}
	staged, err := l.db.Stage(ctx, data)
	if err == nil {
		l.staged = append(l.staged, staged)
		row[l.body.body], row[l.body.extent] = staged.Inline(), staged.Extent()
	}
	return err
}

func (l *loader) flush(ctx context.Context) error {
	defer l.release()
	return l.db.Write(ctx, nil, func(tx *db.Tx) error {
		for _, row := range l.rows {
			tx.Exec(l.insert, row)
		}
		return nil
	})
}

func (l *loader) release() {
	for _, staged := range l.staged {
		staged.Release()
	}
	l.rows, l.bytes, l.staged = nil, 0, nil
}
