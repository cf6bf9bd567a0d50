# 3: http: unknown key "lisen"; did you mean "listen"?
http:
  lisen: 127.0.0.1:80
