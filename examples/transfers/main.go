// Transfers moves money between accounts with messages from one actor to another, and answers queries for balances.
package main

import (
	"fmt"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/examples/internal/stage"
)

func main() {
	s := stage.Open("bank-deposits", "bank-transfers", "bank-balances", "bank-refused")
	defer s.Close()
	app := stage.Must(newBank("bank", perkey.Brokers(s.Brokers)))
	s.Start(app.Run)

	s.Send("bank-deposits", "ann=1000", "bob=200")
	s.Read("bank-balances", 2)
	s.Send("bank-transfers",
		`ann={"to":"bob","cents":300}`, `bob={"to":"cat","cents":150}`, `cat={"to":"ann","cents":9999}`)
	s.PrintLast("bank-balances", 6)
	s.Print("bank-refused", 1, "perkey-error")

	// A member's store gets a commit a moment after the brokers do.
	s.Await(func() bool { return stage.Must(balanceOf(s.Ctx, app, "cat")) != 0 })
	fmt.Println("a query for cat:", stage.Must(balanceOf(s.Ctx, app, "cat")))
}
