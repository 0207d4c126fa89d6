package mailfile

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func TestAFolderGivesItsMailAndNamesTheRest(t *testing.T) {
	const mail, skipped, unseen = "From: ann@example.com\n\nhello\n", -1, 0
	archive := mboxOf(mail, mail)
	files := map[string]struct {
		content  string
		messages int
	}{
		"a.eml":                                {mail, 1},
		"deep/er/B.EML":                        {one, 1},
		"forwarded.eml":                        {archive, 1},
		"no-extension":                         {mail, 1},
		"archive.mbox":                         {archive, 2},
		"Thunderbird/Inbox":                    {archive, 2},
		"Apple.mbox/mbox":                      {archive, 2},
		"exports/new/Inbox":                    {archive, 2},
		"exports/new/2026.mbox":                {archive, 2},
		"Maildir/cur/1799056800.M1.host,S=9":   {archive, 1},
		"Maildir/new/1799056801.M2.host":       {one, 1},
		"Maildir/.Sent/cur/1799056802.M3.host": {one, 1},
		"Maildir/tmp/1799056803.M4.host":       {mail, unseen},
		".git/message":                         {mail, unseen},
		"._a.eml":                              {"\x00\x05\x16\x07", unseen},
		"Maildir/dovecot-uidlist":              {"3 V1 N2\n", skipped},
		"Thunderbird/Inbox.msf":                {"// <!-- <mdb:mork -->\n", skipped},
		"notes.txt":                            {"Subject: shopping\n", skipped},
		"a.eml~":                               {mail, skipped},
		"a.eml.bak":                            {mail, skipped},
	}
	tree, want := fstest.MapFS{}, map[string]int{}
	for name, file := range files {
		tree[name] = &fstest.MapFile{Data: []byte(file.content)}
		if file.messages != unseen {
			want[name] = file.messages
		}
	}
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", tree); err != nil {
		t.Fatal(err)
	}

	var listing Listing
	if err := listing.Add("."); err != nil {
		t.Fatal(err)
	}
	got, size := map[string]int{}, int64(0)
	for m := range listing.Messages() {
		got[filepath.ToSlash(m.Source)]++
		size += m.Bytes
	}
	for _, name := range listing.Skipped {
		got[filepath.ToSlash(name)] = skipped
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if size != listing.Size() {
		t.Errorf("read %d bytes of %d", size, listing.Size())
	}
}

func TestAFileThatVanishesIsReportedAndTheRestFollow(t *testing.T) {
	t.Chdir(t.TempDir())
	var listing Listing
	for _, name := range []string{"a.eml", "b.eml"} {
		if err := os.WriteFile(name, []byte(one), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := listing.Add(name); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Remove("a.eml"); err != nil {
		t.Fatal(err)
	}
	var got []Message
	for m := range listing.Messages() {
		got = append(got, m)
	}
	if diff := cmp.Diff([]string{"error", one}, contents(got)); diff != "" {
		t.Error(diff)
	}
}
