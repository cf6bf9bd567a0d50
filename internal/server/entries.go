package server

import (
	"context"

	"example.org/mds/internal/entries"
)

func (s *Server) startEntries(context.Context) error {
	limits := entries.Limits{Size: s.config.LDAP.SizeLimit, Time: s.config.LDAP.TimeLimit}
	s.routes.Handle(entries.Pattern, entries.Handler(s.view, s.suffixes, limits))
	return nil
}
