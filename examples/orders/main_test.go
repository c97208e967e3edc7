package main

func Example() {
	main()
	// Output:
	// invoices: ann {"product":"kettle","quantity":2,"cents":7800} [tenant: north]
	// invoices: ann {"product":"tea","quantity":6,"cents":2700} [tenant: north]
	// invoices: bob {"product":"tea","quantity":1,"cents":450} [tenant: north]
	// reviews: ann 10500 [perkey-hops: 1]
	// flowchart LR
	//     n0[/"events"/]
	//     n1("on events")
	//     n2[["prices"]]
	//     n3("invoice")
	//     n4("watch")
	//     n5[/"invoices"/]
	//     n6[("spent")]
	//     n7[/"reviews"/]
	//     n0 --> n1
	//     n2 --> n1
	//     n1 --> n3
	//     n1 --> n4
	//     n3 --> n5
	//     n4 -.- n6
	//     n4 --> n7
}
