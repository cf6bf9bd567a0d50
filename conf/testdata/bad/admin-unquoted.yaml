# 2: admin: unknown key "o=grid"; inside {...} a value with a comma needs quotes
admin: {dn: cn=admin,o=grid}
