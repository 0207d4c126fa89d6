-- Sequences are unsigned, and are stored with their top bit flipped to keep their order.
-- The spare room lets a put update its mailbox within the page, touching no index.
CREATE TABLE mailboxes (
    id          BYTEA  NOT NULL PRIMARY KEY, -- the app's id, then the mailbox's
    digest      BYTEA  NOT NULL,
    claimed_at  BIGINT NOT NULL,
    expires_at  BIGINT NOT NULL, -- moves with every put, so it has no index
    sweep_at    BIGINT NOT NULL, -- never after expires_at; the sweep moves it on
    bytes       BIGINT NOT NULL,
    p2c_last    BIGINT NOT NULL,
    p2c_waiting BIGINT NOT NULL,
    c2p_last    BIGINT NOT NULL,
    c2p_waiting BIGINT NOT NULL
) WITH (fillfactor = 70);
CREATE INDEX mailboxes_sweep ON mailboxes (sweep_at);

-- Rows here live for seconds, so vacuum goes by their number and does not pause.
CREATE TABLE envelopes (
    mailbox   BYTEA  NOT NULL,
    direction BIGINT NOT NULL,
    sequence  BIGINT NOT NULL,
    sender    BIGINT NOT NULL, -- a short hash of the address that is charged for it
    size      BIGINT NOT NULL,
    extent    BIGINT,
    body      BYTEA,
    PRIMARY KEY (mailbox, direction, sequence)
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0,
        toast.autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_cost_delay = 0);
ALTER TABLE envelopes ALTER COLUMN body SET STORAGE EXTERNAL; -- ciphertext does not compress

CREATE TABLE push_registrations (
    mailbox   BYTEA  NOT NULL,
    direction BIGINT NOT NULL,
    sealed    BYTEA  NOT NULL,
    PRIMARY KEY (mailbox, direction)
);
