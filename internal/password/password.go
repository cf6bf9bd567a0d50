// Package password hashes userPassword values, and verifies those that other
// directories hashed.
package password

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"hash"
	"runtime"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/bcrypt"
)

// Argon2id at OWASP's recommended cost.
const (
	memoryKiB = 19 * 1024
	passes    = 2
	saltBytes = 16
	keyBytes  = 32
)

// A stored hash states its own cost, and whoever may set a password may store one.
const (
	maxMemoryKiB  = 128 * 1024
	maxPasses     = 16
	maxBcryptCost = 14
)

// MaxTried is how many of an entry's passwords a clear one is tried against.
const MaxTried = 8

// slots keeps a flood of logins from taking every core and all the memory.
var slots = make(chan struct{}, min(4, max(1, runtime.GOMAXPROCS(0)/2)))

// verifiers has every scheme that marks a value as hashed. Those without a
// function are kept as they are and never match.
var verifiers = map[string]func(encoded, plain string) bool{
	"ARGON2": verifyArgon2, "CRYPT": verifyBcrypt,
	"MD5": digest(md5.New), "SMD5": digest(md5.New),
	"SHA": digest(sha1.New), "SSHA": digest(sha1.New),
	"SHA256": digest(sha256.New), "SSHA256": digest(sha256.New),
	"SHA384": digest(sha512.New384), "SSHA384": digest(sha512.New384),
	"SHA512": digest(sha512.New), "SSHA512": digest(sha512.New),
	"SASL": nil, "KERBEROS": nil, "UNIX": nil, "APR1": nil, "BSDMD5": nil, "BCRYPT": nil,
	"PBKDF2": nil, "PBKDF2-SHA1": nil, "PBKDF2-SHA256": nil, "PBKDF2-SHA512": nil, "PBKDF2_SHA256": nil,
}

// Hash returns a salted hash in the form that OpenLDAP's argon2 module reads.
func Hash(plain string) string {
	slots <- struct{}{}
	defer func() { <-slots }()
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // documented never to fail
	key := argon2.IDKey([]byte(plain), salt, passes, memoryKiB, 1, keyBytes)
	return fmt.Sprintf("{ARGON2}$argon2id$v=%d$m=%d,t=%d,p=1$%s$%s", argon2.Version, memoryKiB, passes,
		base64.RawStdEncoding.EncodeToString(salt), base64.RawStdEncoding.EncodeToString(key))
}

// IsHashed reports whether value starts with a known scheme such as {SSHA}.
func IsHashed(value string) bool {
	_, _, hashed := parse(value)
	return hashed
}

// Verify reports whether plain is the password that stored holds, hashed or not.
func Verify(stored, plain string) bool {
	verify, encoded, hashed := parse(stored)
	if !hashed {
		a, b := sha256.Sum256([]byte(stored)), sha256.Sum256([]byte(plain))
		return subtle.ConstantTimeCompare(a[:], b[:]) == 1
	}
	slots <- struct{}{}
	defer func() { <-slots }()
	return verify != nil && verify(encoded, plain)
}

func parse(value string) (verify func(encoded, plain string) bool, encoded string, hashed bool) {
	scheme, encoded, closed := strings.Cut(value, "}")
	if !closed || !strings.HasPrefix(scheme, "{") {
		return nil, "", false
	}
	verify, hashed = verifiers[strings.ToUpper(scheme[1:])]
	return verify, encoded, hashed
}

// digest verifies base64(hash(password + salt) + salt), where the salt may be empty.
func digest(newHash func() hash.Hash) func(encoded, plain string) bool {
	return func(encoded, plain string) bool {
		h := newHash()
		raw, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(raw) < h.Size() {
			return false
		}
		h.Write(append([]byte(plain), raw[h.Size():]...))
		return subtle.ConstantTimeCompare(h.Sum(nil), raw[:h.Size()]) == 1
	}
}

func verifyBcrypt(encoded, plain string) bool {
	cost, err := bcrypt.Cost([]byte(encoded))
	return err == nil && cost <= maxBcryptCost && bcrypt.CompareHashAndPassword([]byte(encoded), []byte(plain)) == nil
}

func verifyArgon2(encoded, plain string) bool {
	fields := strings.Split(encoded, "$")
	if len(fields) != 6 || fields[2] != fmt.Sprintf("v=%d", argon2.Version) {
		return false
	}
	derive := argon2.IDKey
	if fields[1] == "argon2i" {
		derive = argon2.Key
	} else if fields[1] != "argon2id" {
		return false
	}
	var memory, time uint32
	var threads uint8
	if _, err := fmt.Sscanf(fields[3], "m=%d,t=%d,p=%d", &memory, &time, &threads); err != nil ||
		memory > maxMemoryKiB || time == 0 || time > maxPasses || threads == 0 {
		return false
	}
	salt, saltErr := base64.RawStdEncoding.DecodeString(fields[4])
	key, keyErr := base64.RawStdEncoding.DecodeString(fields[5])
	if saltErr != nil || keyErr != nil || len(key) < saltBytes {
		return false
	}
	return subtle.ConstantTimeCompare(derive([]byte(plain), salt, time, memory, threads, uint32(len(key))), key) == 1
}
