package server

import (
	"context"

	"example.org/mds/internal/entries"
)

func (s *Server) startEntries(context.Context) error {
	s.routes.Handle(entries.Pattern, entries.Handler(s.view, s.suffixes))
	return nil
}
