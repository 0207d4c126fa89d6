package db

import (
	"bytes"
	"database/sql/driver"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"
)

// Args are a statement's values: integers, booleans, strings, byte slices and
// byte arrays, types defined as those, pointers to them, and [time.Time],
// which is stored as Unix microseconds. Nil and the zero time are NULL.
// A byte slice must stay unchanged until the query or the write has returned.
type Args []any

// plain reduces an argument to nil, int64, bool, string or []byte.
func plain(arg any) (any, error) {
	switch v := arg.(type) {
	case nil, int64, bool:
		return arg, nil
	case []byte:
		if v == nil {
			return nil, nil
		}
		return arg, nil
	case string:
		if utf8.ValidString(v) && strings.IndexByte(v, 0) < 0 {
			return arg, nil
		}
		// PostgreSQL refuses such text, and both databases must hold the same.
		return strings.ReplaceAll(strings.ToValidUTF8(v, "\ufffd"), "\x00", "\ufffd"), nil
	case time.Time:
		if v.IsZero() {
			return nil, nil
		}
		return v.UnixMicro(), nil
	}
	switch v := reflect.ValueOf(arg); {
	case v.CanInt():
		return v.Int(), nil
	case v.CanUint() && v.Type().Bits() < 64:
		return int64(v.Uint()), nil
	case v.Kind() == reflect.Bool:
		return v.Bool(), nil
	case v.Kind() == reflect.String:
		return plain(v.String())
	case holdsBytes(v, reflect.Slice):
		return plain(v.Bytes())
	case holdsBytes(v, reflect.Array):
		data := make([]byte, v.Len())
		for i := range data {
			data[i] = byte(v.Index(i).Uint())
		}
		return data, nil
	case v.Kind() == reflect.Pointer && v.IsNil():
		return nil, nil
	case v.Kind() == reflect.Pointer:
		return plain(v.Elem().Interface())
	}
	if nullable, ok := arg.(driver.Valuer); ok {
		return nullable.Value()
	}
	return nil, fmt.Errorf("a %T cannot be stored", arg)
}

func holdsBytes(v reflect.Value, kind reflect.Kind) bool {
	return v.Kind() == kind && v.Type().Elem().Kind() == reflect.Uint8
}

// columns is a backend's current row.
type columns interface {
	count() int
	isNull(column int) bool
	integer(column int) (int64, error)
	raw(column int) []byte // valid until the next row
}

// A Record is one row of a result. It is valid only during the call that got it.
type Record struct{ row columns }

// Scan copies the row into dest: pointers to the types that [Args] lists.
// NULL gives the zero value; scan into a pointer to a pointer to tell them apart.
func (r Record) Scan(dest ...any) error {
	if len(dest) != r.row.count() {
		return fmt.Errorf("scanning %d columns into %d values", r.row.count(), len(dest))
	}
	for i, target := range dest {
		if err := r.scan(i, reflect.ValueOf(target).Elem()); err != nil {
			return fmt.Errorf("column %d: %w", i+1, err)
		}
	}
	return nil
}

func (r Record) scan(column int, v reflect.Value) error {
	switch {
	case r.row.isNull(column):
		v.SetZero()
	case v.Kind() == reflect.String:
		v.SetString(string(r.row.raw(column)))
	case holdsBytes(v, reflect.Slice):
		data := bytes.Clone(r.row.raw(column))
		if data == nil {
			data = []byte{}
		}
		v.SetBytes(data)
	case holdsBytes(v, reflect.Array):
		data := r.row.raw(column)
		if len(data) != v.Len() {
			return fmt.Errorf("%d bytes do not make a %s", len(data), v.Type())
		}
		copy(v.Bytes(), data)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return r.scan(column, v.Elem())
	default:
		n, err := r.row.integer(column)
		if err != nil {
			return err
		}
		return setInteger(v, n)
	}
	return nil
}

func setInteger(v reflect.Value, n int64) error {
	switch {
	case v.CanInt():
		v.SetInt(n)
	case v.CanUint():
		v.SetUint(uint64(n))
	case v.Kind() == reflect.Bool:
		v.SetBool(n != 0)
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.UnixMicro(n).UTC()))
	default:
		return fmt.Errorf("cannot scan into a %s", v.Type())
	}
	return nil
}
