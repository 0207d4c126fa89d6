package db

import (
	"context"
	"slices"
	"strings"
)

// A Table is a table of stored data.
type Table struct {
	Name    string
	Columns []Column
}

// A Column is a column that is stored, rather than computed.
type Column struct {
	Name string
	Type Type
}

// Type is what a column holds.
type Type byte

// The types of column.
const (
	Integer Type = 'i'
	Boolean Type = 'b'
	Text    Type = 't'
	Bytes   Type = 'x'
)

// ColumnNames returns the names of the table's columns, in order.
func (t Table) ColumnNames() []string {
	names := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		names[i] = column.Name
	}
	return names
}

func (t Table) holdsBodies() bool { return slices.Contains(t.ColumnNames(), "extent") }

const (
	sqliteColumns = `SELECT t.name, c.name, c.type FROM pragma_table_list AS t, pragma_table_info(t.name) AS c
		WHERE t.schema = 'main' AND t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY t.name, c.cid`
	postgresColumns = `SELECT table_name::text, column_name::text, data_type::text
		FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
		WHERE table_schema = current_schema() AND table_type = 'BASE TABLE' AND is_generated = 'NEVER'
		ORDER BY table_name, ordinal_position`
)

// Tables lists the tables of stored data, which the list of migrations is not.
func (d *DB) Tables(ctx context.Context) ([]Table, error) {
	return listTables(ctx, d, d.Postgres())
}

func listTables(ctx context.Context, from Reader, postgres bool) (tables []Table, err error) {
	sql := sqliteColumns
	if postgres {
		sql = postgresColumns
	}
	err = from.Query(ctx, sql, nil, func(r Record) error {
		var table, column, declared string
		if err := r.Scan(&table, &column, &declared); err != nil {
			return err
		}
		if table == "migrations" {
			return nil
		}
		if len(tables) == 0 || tables[len(tables)-1].Name != table {
			tables = append(tables, Table{Name: table})
		}
		last := &tables[len(tables)-1]
		last.Columns = append(last.Columns, Column{column, typeOf(declared)})
		return nil
	})
	return tables, err
}

func typeOf(declared string) Type {
	switch strings.ToLower(declared) {
	case "text":
		return Text
	case "blob", "bytea":
		return Bytes
	case "boolean":
		return Boolean
	}
	return Integer
}

// Version returns the number of the last migration.
func (d *DB) Version(ctx context.Context) (version int, err error) {
	_, err = d.Get(ctx, `SELECT max(version) FROM migrations`, nil, &version)
	return version, err
}
