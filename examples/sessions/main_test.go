package main

func Example() {
	main()
	// Output:
	// visits: ana 09:00 for 50m0s, views: 3
	// visits: ben 09:05 for 0s, views: 1
	// visits: ben 09:55 for 0s, views: 1
}
