CREATE TABLE api_keys (
    id      TEXT    PRIMARY KEY,
    digest  BYTEA   NOT NULL, -- SHA-256 of the token
    app     BYTEA   NOT NULL,
    name    TEXT    NOT NULL,
    scopes  BIGINT  NOT NULL,
    created BIGINT  NOT NULL,
    revoked BIGINT
);

CREATE TABLE messages (
    app        BYTEA   NOT NULL,
    tick       BIGINT  NOT NULL, -- the time within the id, by which the search index knows the message
    id         BYTEA   NOT NULL,
    status     TEXT    NOT NULL,
    settled    BIGINT,           -- since when nothing has been queued or unknown; retention counts from it
    received   BIGINT  NOT NULL,
    size       BIGINT  NOT NULL,
    sha256     BYTEA   NOT NULL,
    routes     TEXT    NOT NULL, -- a line each
    subject    TEXT    NOT NULL,
    sender     TEXT    NOT NULL,
    recipients TEXT    NOT NULL, -- a line each
    others     TEXT    NOT NULL, -- the header's names and further addresses, for searching
    PRIMARY KEY (app, tick, id)
) WITH (autovacuum_vacuum_scale_factor = 0.02); -- a listing of queued mail steps over every row that has left the queue since the last vacuum

CREATE INDEX messages_by_status ON messages (app, status, tick, id);
CREATE INDEX messages_by_settled ON messages (app, status, settled) WHERE settled IS NOT NULL;

-- Apart from messages, so that neither a listing nor a change of status touches a body.
CREATE TABLE message_bodies (
    message BYTEA   PRIMARY KEY,
    size    BIGINT  NOT NULL,
    extent  BIGINT,
    body    BYTEA
);

-- Compressing a body would cost more than all the rest of accepting it.
ALTER TABLE message_bodies ALTER body SET STORAGE EXTERNAL;

-- A record outlives its message, and holds nothing of its content.
CREATE TABLE idempotency_records (
    received    BIGINT  NOT NULL,
    digest      BYTEA   NOT NULL UNIQUE, -- of the app and the key
    fingerprint BYTEA   NOT NULL,
    message     BYTEA   NOT NULL,
    routes      TEXT    NOT NULL,
    PRIMARY KEY (received, digest)
);

-- Messages that no segment of the search index holds yet.
CREATE TABLE search_backlog (
    app     BYTEA   NOT NULL,
    tick    BIGINT  NOT NULL,
    message BYTEA   NOT NULL,
    weight  BIGINT  NOT NULL, -- 1, or more for much text
    PRIMARY KEY (app, tick, message)
) WITH (autovacuum_vacuum_scale_factor = 0.02);

-- A segment covers the ticks after the previous segment, up to and with its own.
CREATE TABLE search_segments (
    app   BYTEA   NOT NULL,
    upto  BIGINT  NOT NULL,
    stale BOOLEAN NOT NULL, -- it may hold words of an erased message
    PRIMARY KEY (app, upto)
);

CREATE TABLE search_pages (
    app       BYTEA   NOT NULL,
    segment   BIGINT  NOT NULL,
    last_word BYTEA   NOT NULL,
    words     BYTEA   NOT NULL, -- a page as package search writes it
    PRIMARY KEY (app, segment, last_word)
) WITH (toast_tuple_target = 8160);
