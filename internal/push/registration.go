package push

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"unicode/utf8"
)

// MaxRegistration is the size limit of a registration's JSON, in bytes.
const MaxRegistration = 2048

const (
	defaultAlert   = "New message"
	maxAlert       = 160
	maxOtherFields = 8
	maxOtherLength = 256
	minFCMToken    = 32
	maxFCMToken    = 1024
)

var (
	servicePattern   = regexp.MustCompile(`^[a-z][a-z0-9-]{0,15}$`)
	tagPattern       = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	apnsTokenPattern = regexp.MustCompile(`^([0-9A-Fa-f]{2}){32,100}$`)
	fcmTokenPattern  = regexp.MustCompile(`^[A-Za-z0-9_:-]+$`)
)

// ErrInvalid means that a registration breaks the protocol's rules.
var ErrInvalid = errors.New("invalid push registration")

// A Registration tells how to wake one device.
type Registration struct {
	Service     string
	Tag         string // tells the device which of its links has news
	Alert       string
	Token       string
	Development bool // the token is for APNs's sandbox
}

// Parse reads a registration. One for a service that s lacks need only be
// small, so that devices can register before the operator has credentials.
func (s Sender) Parse(text []byte) (Registration, error) {
	var fields map[string]*string
	if !utf8.Valid(text) || json.Unmarshal(text, &fields) != nil {
		return Registration{}, ErrInvalid
	}
	for _, value := range fields {
		if value == nil {
			return Registration{}, ErrInvalid
		}
	}
	take := func(name string) string {
		value := cmp.Or(fields[name], new(string))
		delete(fields, name)
		return *value
	}

	r := Registration{Service: take("service"), Tag: take("tag"), Alert: defaultAlert}
	if fields["alert"] != nil {
		r.Alert = take("alert")
	}
	valid := servicePattern.MatchString(r.Service) && tagPattern.MatchString(r.Tag) &&
		r.Alert != "" && utf8.RuneCountInString(r.Alert) <= maxAlert
	switch {
	case s.isAPNs(r.Service):
		environment := take("environment")
		r.Token, r.Development = take("token"), environment == "development"
		valid = valid && len(fields) == 0 && apnsTokenPattern.MatchString(r.Token) && (r.Development || environment == "production")
	case s.isFCM(r.Service):
		r.Token = take("token")
		valid = valid && len(fields) == 0 && fcmTokenPattern.MatchString(r.Token) && len(r.Token) >= minFCMToken && len(r.Token) <= maxFCMToken
	default:
		valid = valid && len(fields) <= maxOtherFields
		for _, value := range fields {
			valid = valid && utf8.RuneCountInString(*value) <= maxOtherLength
		}
	}
	if !valid {
		return Registration{}, ErrInvalid
	}
	return r, nil
}
