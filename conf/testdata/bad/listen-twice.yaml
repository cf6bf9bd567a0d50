# 2: ldap.listen[1]: ":389" is listed twice
ldap: {listen: ["ldap:///", "ldap://:389"]}
