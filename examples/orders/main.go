// Orders is a topology: it picks orders out of a topic by a header, prices them from a global table, and branches into
// two steps. It also shows a struct per key, middleware, passed headers and lineage, and draws itself.
package main

import (
	"fmt"

	"github.com/perkey/perkey/examples/internal/stage"
)

func main() {
	s := stage.Open("events", "prices", "invoices", "reviews")
	defer s.Close()
	s.Send("prices", "tea=450", "kettle=3900")
	s.SendWith("events", map[string]string{"type": "page-view"}, "ann=<not even JSON>")
	s.SendWith("events", map[string]string{"type": "order", "tenant": "north"},
		`ann={"product":"kettle","quantity":2}`, `bob={"product":"tea","quantity":1}`,
		`ann={"product":"tea","quantity":6}`)

	app := stage.Must(newApp(s.Brokers))
	s.Start(app.Run)
	s.Print("invoices", 3, "tenant")
	s.Print("reviews", 1, "perkey-hops")
	fmt.Print(app.Mermaid())
}
