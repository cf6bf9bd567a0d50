# 2: ldap.size_limit: a limit cannot be negative
ldap: {size_limit: -1}
