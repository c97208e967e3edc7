package main

func Example() {
	main()
	// Output:
	// entries: ann {"id":"p1","outcome":"booked","balance":1000}
	// entries: ann {"id":"p3","outcome":"booked","balance":700}
	// entries: ann {"id":"p3","outcome":"duplicate","balance":700}
	// entries: ann {"id":"p5","outcome":"booked","balance":0}
	// entries: bob {"id":"p2","outcome":"booked","balance":50}
	// entries: bob {"id":"p4","outcome":"refused","balance":50}
}
