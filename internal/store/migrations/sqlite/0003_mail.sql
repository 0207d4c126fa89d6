CREATE TABLE api_keys (
    id      TEXT    PRIMARY KEY,
    digest  BLOB    NOT NULL, -- SHA-256 of the token
    app     BLOB    NOT NULL,
    name    TEXT    NOT NULL,
    scopes  INTEGER NOT NULL,
    created INTEGER NOT NULL,
    revoked INTEGER
) STRICT, WITHOUT ROWID;

CREATE TABLE messages (
    app        BLOB    NOT NULL,
    tick       INTEGER NOT NULL, -- the time within the id, by which the search index knows the message
    id         BLOB    NOT NULL,
    status     TEXT    NOT NULL,
    settled    INTEGER,          -- since when nothing has been queued or unknown; retention counts from it
    received   INTEGER NOT NULL,
    size       INTEGER NOT NULL,
    sha256     BLOB    NOT NULL,
    routes     TEXT    NOT NULL, -- a line each
    subject    TEXT    NOT NULL,
    sender     TEXT    NOT NULL,
    recipients TEXT    NOT NULL, -- a line each
    others     TEXT    NOT NULL, -- the header's names and further addresses, for searching
    PRIMARY KEY (app, tick, id)
) STRICT, WITHOUT ROWID;

CREATE INDEX messages_by_status ON messages (app, status, tick, id);
CREATE INDEX messages_by_settled ON messages (app, status, settled) WHERE settled IS NOT NULL;

-- Apart from messages, so that neither a listing nor a change of status touches a body.
CREATE TABLE message_bodies (
    message BLOB    PRIMARY KEY,
    size    INTEGER NOT NULL,
    extent  INTEGER,
    body    BLOB
) STRICT;

CREATE INDEX message_bodies_by_extent ON message_bodies (extent) WHERE extent IS NOT NULL;

-- A record outlives its message, and holds nothing of its content.
CREATE TABLE idempotency_records (
    received    INTEGER NOT NULL,
    digest      BLOB    NOT NULL UNIQUE, -- of the app and the key
    fingerprint BLOB    NOT NULL,
    message     BLOB    NOT NULL,
    routes      TEXT    NOT NULL,
    PRIMARY KEY (received, digest)
) STRICT, WITHOUT ROWID;

-- Messages that no segment of the search index holds yet.
CREATE TABLE search_backlog (
    app     BLOB    NOT NULL,
    tick    INTEGER NOT NULL,
    message BLOB    NOT NULL,
    weight  INTEGER NOT NULL, -- 1, or more for much text
    PRIMARY KEY (app, tick, message)
) STRICT, WITHOUT ROWID;

-- A segment covers the ticks after the previous segment, up to and with its own.
CREATE TABLE search_segments (
    app   BLOB    NOT NULL,
    upto  INTEGER NOT NULL,
    stale INTEGER NOT NULL, -- it may hold words of an erased message
    PRIMARY KEY (app, upto)
) STRICT, WITHOUT ROWID;

CREATE TABLE search_pages (
    app       BLOB    NOT NULL,
    segment   INTEGER NOT NULL,
    last_word BLOB    NOT NULL,
    words     BLOB    NOT NULL, -- a page as package search writes it
    PRIMARY KEY (app, segment, last_word)
) STRICT;
