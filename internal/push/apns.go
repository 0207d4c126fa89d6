package push

import (
	"bytes"
	"context"
	"crypto/elliptic"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// APNs sends through the Apple Push Notification service.
type APNs struct {
	client     *http.Client
	credential credential
}

// NewAPNs takes a signing key as Apple issues it, in a .p8 file. The client must speak HTTP/2.
func NewAPNs(client *http.Client, teamID, keyID string, keyPEM []byte) (*APNs, error) {
	key, err := jwt.ParseECPrivateKeyFromPEM(keyPEM)
	if err != nil {
		return nil, fmt.Errorf("not a .p8 signing key from Apple: %w", err)
	}
	if key.Curve != elliptic.P256() {
		return nil, errors.New("not a .p8 signing key from Apple: its curve is not P-256")
	}
	sign := func(context.Context) (string, error) {
		token := jwt.NewWithClaims(jwt.SigningMethodES256, jwt.MapClaims{"iss": teamID, "iat": time.Now().Unix()})
		token.Header["kid"] = keyID
		return token.SignedString(key)
	}
	// Apple refuses a token older than an hour, and a new one within 20 minutes.
	return &APNs{client: client, credential: credential{keep: 40 * time.Minute, issue: sign}}, nil
}

func (a *APNs) send(ctx context.Context, to Registration, topic string, kind Kind) error {
	token, err := a.credential.get(ctx)
	if err != nil {
		return fmt.Errorf("APNs: %w", err)
	}
	aps, pushType, priority := object{"content-available": 1}, "background", "5"
	if kind == Alert {
		aps = object{"alert": object{"body": to.Alert}, "mutable-content": 1, "sound": "default"}
		pushType, priority = "alert", "10"
	}
	payload, err := json.Marshal(object{"aps": aps, "zerobyte": object{"tag": to.Tag}})
	if err != nil {
		return fmt.Errorf("APNs: %w", err)
	}
	host := "api.push.apple.com"
	if to.Development {
		host = "api.sandbox.push.apple.com"
	}
	var reply struct{ Reason string }
	status, err := post(ctx, a.client, "https://"+host+"/3/device/"+to.Token, http.Header{
		"Authorization":   {"bearer " + token},
		"Content-Type":    {"application/json"},
		"Apns-Topic":      {topic},
		"Apns-Push-Type":  {pushType},
		"Apns-Priority":   {priority},
		"Apns-Expiration": {strconv.FormatInt(time.Now().Add(kind.lifetime()).Unix(), 10)},
	}, bytes.NewReader(payload), &reply)

	switch {
	case err != nil:
		return fmt.Errorf("APNs: %w", err)
	case status == http.StatusOK:
		return nil
	case status == http.StatusGone,
		status == http.StatusBadRequest && (reply.Reason == "BadDeviceToken" || reply.Reason == "DeviceTokenNotForTopic"):
		return fmt.Errorf("APNs answered %q: %w", reply.Reason, ErrDead)
	case status == http.StatusForbidden && strings.Contains(reply.Reason, "ProviderToken"):
		a.credential.drop(token)
	}
	return fmt.Errorf("APNs answered %d %q", status, reply.Reason)
}
