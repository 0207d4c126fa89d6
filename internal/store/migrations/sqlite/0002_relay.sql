-- Sequences are unsigned, and are stored with their top bit flipped to keep their order.
CREATE TABLE mailboxes (
    id          BLOB    NOT NULL PRIMARY KEY, -- the app's id, then the mailbox's
    digest      BLOB    NOT NULL,
    claimed_at  INTEGER NOT NULL,
    expires_at  INTEGER NOT NULL, -- moves with every put, so it has no index
    sweep_at    INTEGER NOT NULL, -- never after expires_at; the sweep moves it on
    bytes       INTEGER NOT NULL,
    p2c_last    INTEGER NOT NULL,
    p2c_waiting INTEGER NOT NULL,
    c2p_last    INTEGER NOT NULL,
    c2p_waiting INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX mailboxes_sweep ON mailboxes (sweep_at);

-- With a rowid, the envelopes of one commit share pages whatever their mailboxes.
CREATE TABLE envelopes (
    mailbox   BLOB    NOT NULL,
    direction INTEGER NOT NULL,
    sequence  INTEGER NOT NULL,
    sender    INTEGER NOT NULL, -- a short hash of the address that is charged for it
    size      INTEGER NOT NULL,
    extent    INTEGER,
    body      BLOB,
    PRIMARY KEY (mailbox, direction, sequence)
) STRICT;
CREATE INDEX envelopes_extent ON envelopes (extent) WHERE extent IS NOT NULL;

CREATE TABLE push_registrations (
    mailbox   BLOB    NOT NULL,
    direction INTEGER NOT NULL,
    sealed    BLOB    NOT NULL,
    PRIMARY KEY (mailbox, direction)
) STRICT, WITHOUT ROWID;
