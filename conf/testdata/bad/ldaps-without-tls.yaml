# 2: ldap.listen[0]: ldaps needs tls.cert
ldap: {listen: ["ldaps://localhost"]}
