package dit

import (
	"errors"
	"fmt"

	"example.org/mds/schema"
)

// Code is an LDAP result code (RFC 4511, appendix A).
type Code int

// The result codes that mds sends.
const (
	Success                      Code = 0
	OperationsError              Code = 1
	ProtocolError                Code = 2
	TimeLimitExceeded            Code = 3
	SizeLimitExceeded            Code = 4
	CompareFalse                 Code = 5
	CompareTrue                  Code = 6
	AuthMethodNotSupported       Code = 7
	StrongerAuthRequired         Code = 8
	Referral                     Code = 10
	AdminLimitExceeded           Code = 11
	UnavailableCriticalExtension Code = 12
	ConfidentialityRequired      Code = 13
	NoSuchAttribute              Code = 16
	UndefinedAttributeType       Code = 17
	InappropriateMatching        Code = 18
	ConstraintViolation          Code = 19
	AttributeOrValueExists       Code = 20
	InvalidAttributeSyntax       Code = 21
	NoSuchObject                 Code = 32
	AliasProblem                 Code = 33
	InvalidDNSyntax              Code = 34
	InappropriateAuthentication  Code = 48
	InvalidCredentials           Code = 49
	InsufficientAccessRights     Code = 50
	Busy                         Code = 51
	Unavailable                  Code = 52
	UnwillingToPerform           Code = 53
	LoopDetect                   Code = 54
	NamingViolation              Code = 64
	ObjectClassViolation         Code = 65
	NotAllowedOnNonLeaf          Code = 66
	EntryAlreadyExists           Code = 68
	ObjectClassModsProhibited    Code = 69
	AffectsMultipleDSAs          Code = 71
	Other                        Code = 80
	Canceled                     Code = 118
	NoSuchOperation              Code = 119
	TooLate                      Code = 120
	CannotCancel                 Code = 121
	AssertionFailed              Code = 122
)

// Error is a refusal, with the rule that was broken.
type Error struct {
	Code    Code
	Message string
	// Matched is the nearest entry above a missing one that the caller may see.
	Matched schema.DN
	// Attribute is the attribute at fault, if there is one.
	Attribute *schema.AttributeType
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an [Error] with a formatted message.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func attributeError(code Code, t *schema.AttributeType, format string, args ...any) error {
	return &Error{Code: code, Message: t.Name() + ": " + fmt.Sprintf(format, args...), Attribute: t}
}

// CodeOf returns err's result code: Success for nil, and Other for an error from elsewhere.
func CodeOf(err error) Code {
	if err == nil {
		return Success
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return Other
}
