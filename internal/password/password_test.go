package password

import (
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

func TestStoredFormsVerify(t *testing.T) {
	blowfish, _ := bcrypt.GenerateFromPassword([]byte("sésame"), bcrypt.MinCost)
	for _, stored := range []string{
		"sésame", Hash("sésame"), "{CRYPT}" + string(blowfish),
		// From OpenLDAP's slappasswd.
		"{SSHA}u1oeBUf81TQhjJEsMMf7L9kErZc8f/e8",
		"{SHA}i69eePmkar6dL/jZzqrSAvOgn7E=",
		"{SMD5}/SW/KlZgqp9mvbTnJufH2+fAnBA=",
		"{MD5}oZwX9fl7oliCtZLuOusYOA==",
		"{SSHA256}ku/tIaRYsUe6TakiEIpjAVLU4FUWI7QH30MjHeSYUKbKu1Ae8wExDQ==",
		"{SSHA512}Ac0HOAq/LsV6DAdkswrLUkNJ77IvXwdLnigFsJVn3vUKJKviSPDOIqHSyOsX9BSfoNR0xD07w3nz82pkQjihB+XsEw/Fbmyu",
		"{ARGON2}$argon2i$v=19$m=4096,t=3,p=1$+nkJfoTqV5xOMcskwqX56Q$3+m90qzijnCefU7A/uK9zaOS+nQeY6dohj4aHnJN/Co",
	} {
		if !Verify(stored, "sésame") || Verify(stored, "sesame") {
			t.Errorf("%s does not tell the password from another", stored)
		}
		if IsHashed(stored) && Verify(stored, stored) {
			t.Errorf("%s passes for its own password", stored)
		}
	}
}

func TestUncheckableHashesNeverMatch(t *testing.T) {
	costly := strings.Replace(Hash("x"), "m=19456", "m=4000000", 1)
	for _, stored := range []string{"{SASL}x", "{SSHA}", "{ssha}!!", "{CRYPT}x", "{ARGON2}x", costly} {
		if !IsHashed(stored) || Verify(stored, "x") || Verify(stored, stored) {
			t.Errorf("%s matched", stored)
		}
	}
	if IsHashed("{braces}in a password") {
		t.Error("an unknown scheme was taken for a hash")
	}
}
