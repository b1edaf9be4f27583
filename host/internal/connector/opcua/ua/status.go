package ua

import "fmt"

// A Status is the StatusCode of Part 4: a code in the upper half, and flags in the lower.
type Status uint32

// The codes that are told apart.
const (
	BadCertificateInvalid    Status = 0x80120000
	BadUserAccessDenied      Status = 0x801F0000
	BadIdentityTokenInvalid  Status = 0x80200000
	BadIdentityTokenRejected Status = 0x80210000
	BadNoCommunication       Status = 0x80310000
	BadDataTypeIDUnknown     Status = 0x80110000
	BadWaitingForInitialData Status = 0x80320000
	BadNodeIDInvalid         Status = 0x80330000
	BadNodeIDUnknown         Status = 0x80340000
	BadAttributeIDInvalid    Status = 0x80350000
)

// Code returns the status without its flags.
func (s Status) Code() Status { return s &^ 0xffff }

// IsBad reports whether the operation failed, or the value is not to be used.
func (s Status) IsBad() bool { return s&(1<<31) != 0 }

// IsUncertain reports whether the value is in doubt.
func (s Status) IsUncertain() bool { return s>>30 == 1 }

// Overflowed reports whether the server dropped changes next to this one, since its queue was full.
func (s Status) Overflowed() bool { return s&0x0c80 == 0x0480 }

func (s Status) Error() string {
	if name := statusNames[s.Code()]; name != "" {
		return name
	}
	return fmt.Sprintf("status 0x%08X", uint32(s))
}

// statusNames has the failures that a reader is likely to meet, as servers' manuals spell them.
var statusNames = map[Status]string{
	0x80000000: "Bad",
	0x80010000: "BadUnexpectedError",
	0x80020000: "BadInternalError",
	0x80030000: "BadOutOfMemory",
	0x80040000: "BadResourceUnavailable",
	0x80050000: "BadCommunicationError",
	0x80070000: "BadDecodingError",
	0x80080000: "BadEncodingLimitsExceeded",
	0x800A0000: "BadTimeout",
	0x800B0000: "BadServiceUnsupported",
	0x800C0000: "BadShutdown",
	0x800D0000: "BadServerNotConnected",
	0x800E0000: "BadServerHalted",
	0x80100000: "BadTooManyOperations",
	0x80110000: "BadDataTypeIdUnknown",
	0x80120000: "BadCertificateInvalid",
	0x80130000: "BadSecurityChecksFailed",
	0x80140000: "BadCertificateTimeInvalid",
	0x80160000: "BadCertificateHostNameInvalid",
	0x80170000: "BadCertificateUriInvalid",
	0x80180000: "BadCertificateUseNotAllowed",
	0x801A0000: "BadCertificateUntrusted",
	0x801B0000: "BadCertificateRevocationUnknown",
	0x801D0000: "BadCertificateRevoked",
	0x801F0000: "BadUserAccessDenied",
	0x80200000: "BadIdentityTokenInvalid",
	0x80210000: "BadIdentityTokenRejected",
	0x80220000: "BadSecureChannelIdInvalid",
	0x80230000: "BadInvalidTimestamp",
	0x80250000: "BadSessionIdInvalid",
	0x80260000: "BadSessionClosed",
	0x80280000: "BadSubscriptionIdInvalid",
	0x80310000: "BadNoCommunication",
	0x80320000: "BadWaitingForInitialData",
	0x80330000: "BadNodeIdInvalid",
	0x80340000: "BadNodeIdUnknown",
	0x80350000: "BadAttributeIdInvalid",
	0x803A0000: "BadNotReadable",
	0x803C0000: "BadOutOfRange",
	0x80540000: "BadSecurityModeRejected",
	0x80550000: "BadSecurityPolicyRejected",
	0x80560000: "BadTooManySessions",
	0x80570000: "BadUserSignatureInvalid",
	0x80770000: "BadTooManySubscriptions",
	0x80790000: "BadNoSubscription",
	0x807B0000: "BadMessageNotAvailable",
	0x807D0000: "BadTcpServerTooBusy",
	0x80830000: "BadTcpEndpointUrlInvalid",
	0x80890000: "BadConfigurationError",
	0x808A0000: "BadNotConnected",
	0x808B0000: "BadDeviceFailure",
	0x808C0000: "BadSensorFailure",
	0x808D0000: "BadOutOfService",
	0x80B70000: "BadMaxConnectionsReached",
	0x80B80000: "BadRequestTooLarge",
	0x80B90000: "BadResponseTooLarge",
	0x80DB0000: "BadTooManyMonitoredItems",
	0x810E0000: "BadLicenseExpired",
}
