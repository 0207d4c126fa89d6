package relay

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

const iceLifetime = time.Hour

// ICE names the servers that help two devices connect directly.
type ICE struct {
	STUN, TURN []string
	// TURNSecret is the static-auth-secret of the coturn servers in TURN.
	TURNSecret string
}

type iceServer struct {
	URLs       []string `json:"urls"`
	Username   string   `json:"username,omitempty"`
	Credential string   `json:"credential,omitempty"`
}

func (i ICE) servers(now time.Time) (servers []iceServer) {
	if len(i.STUN) > 0 {
		servers = append(servers, iceServer{URLs: i.STUN})
	}
	if len(i.TURN) > 0 {
		// The name is random so that the TURN server cannot tell whose mailbox it serves.
		var name [8]byte
		rand.Read(name[:])
		username := fmt.Sprintf("%d:%x", now.Add(iceLifetime).Unix(), name)
		mac := hmac.New(sha1.New, []byte(i.TURNSecret))
		mac.Write([]byte(username))
		servers = append(servers, iceServer{i.TURN, username, base64.StdEncoding.EncodeToString(mac.Sum(nil))})
	}
	return servers
}

func (q *request) iceServers() error {
	if _, _, err := q.authorize(); err != nil {
		return err
	}
	servers := q.ice.servers(time.Now())
	if servers == nil {
		return errNotFound
	}
	if err := q.spend(iceBucket, iceRate); err != nil {
		return err
	}
	body, err := json.Marshal(map[string]any{"iceServers": servers, "ttl": iceLifetime.Seconds()})
	if err != nil {
		return err
	}
	return q.answerJSON(http.StatusOK, body)
}
