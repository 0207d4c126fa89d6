package store

import (
	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/mail"
)

// messageLock is held by whatever changes a message or its deliveries.
func messageLock(id mail.ID) db.Lock { return db.Row("message", id[:]) }

// settleMessage gives a message the status that follows from its deliveries'.
func settleMessage(tx *db.Tx, app uuid.UUID, id mail.ID, deliveries []mail.Status) {
	tx.Exec(`UPDATE messages SET status = $3 WHERE app = $1 AND id = $2`, db.Args{app, id, mail.StatusOf(deliveries)})
}
