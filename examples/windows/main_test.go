package main

func Example() {
	main()
	// Output:
	// totals: north 09:00-09:01 400
	// totals: north 08:59-09:01 400
	// totals: north 09:01-09:02 25
	// totals: north 09:00-09:02 432
	// totals: north 09:01-09:03 25
	// late: north {"At":"2026-01-01T09:00:55Z","Cents":7}
}
