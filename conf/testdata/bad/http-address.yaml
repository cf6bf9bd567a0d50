# 2: http.listen: "8135" is not HOST:PORT
http: {listen: 8135}
