package main

func Example() {
	main()
	// Output:
	// bob holds offset 1: the issuer answered 502
	// perkey_backlog_records{group="billing",partition="0",topic="orders"} 2
	// perkey_lag_records{group="billing",partition="0",topic="orders"} 4
	// dead-orders: bob bad card
	// first span: process orders
}
