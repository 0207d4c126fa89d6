package db

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// migrate applies, through script, the dialect's migrations that the database
// lacks. The caller holds a transaction that no other migration can overlap.
func migrate(files fs.FS, dialect string, query func(string, func(Record) error) error, script func(string) error) error {
	names, err := fs.Glob(files, dialect+"/*.sql")
	if err != nil {
		return err
	}
	var known []int
	for _, name := range names {
		number, _, _ := strings.Cut(path.Base(name), "_")
		version, err := strconv.Atoi(number)
		if err != nil {
			return fmt.Errorf("migration %s: %w", name, err)
		}
		known = append(known, version)
	}

	if err := script(`CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)`); err != nil {
		return err
	}
	applied := map[int]bool{}
	err = query(`SELECT version FROM migrations ORDER BY version DESC`, func(r Record) error {
		var version int
		if err := r.Scan(&version); err != nil {
			return err
		}
		if !slices.Contains(known, version) {
			return fmt.Errorf("%w: its format is %d and this one knows up to %d; upgrade postern", ErrTooNew, version, slices.Max(known))
		}
		applied[version] = true
		return nil
	})
	if err != nil {
		return err
	}

	for i, name := range names {
		if applied[known[i]] {
			continue
		}
		text, err := fs.ReadFile(files, name)
		if err == nil {
			err = script(fmt.Sprintf("%s\n;INSERT INTO migrations (version) VALUES (%d)", text, known[i]))
		}
		if err != nil {
			return fmt.Errorf("migration %s: %w", name, err)
		}
	}
	return nil
}
