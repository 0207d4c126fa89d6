-- Sign-ins to the console.
CREATE TABLE sessions (
    digest  BYTEA   PRIMARY KEY, -- SHA-256 of the cookie
    api_key TEXT    NOT NULL,
    expires BIGINT  NOT NULL
);

CREATE INDEX sessions_by_key ON sessions (api_key, expires);
