# 2: ldap.listen[0]: "localhost:70000" is not HOST:PORT
ldap: {listen: ["ldap://localhost:70000"]}
