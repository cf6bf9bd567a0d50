# 2: ldap.listen[0]: "127.0.0.1:389" must start with ldap://
ldap: {listen: ["127.0.0.1:389"]}
