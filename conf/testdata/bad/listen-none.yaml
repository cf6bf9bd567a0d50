# 2: ldap.listen: give at least one
ldap: {listen: []}
