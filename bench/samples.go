package main

import (
	"regexp"

	"github.com/postern-relay/postern/internal/mailgen"
)

// sampleMail returns different messages of about size bytes. They lack a
// Message-ID, which each submission adds.
func sampleMail(size int) [][]byte {
	messageID := regexp.MustCompile(`(?m)^Message-ID: .*\n`)
	messages := make([][]byte, 8)
	for seed := range messages {
		messages[seed] = messageID.ReplaceAll(mailgen.Typical(uint64(seed), size), nil)
	}
	return messages
}
