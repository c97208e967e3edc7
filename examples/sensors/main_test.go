package main

func Example() {
	main()
	// Output:
	// averages: attic 22
	// averages: attic 30
	// averages: cellar 9
	// applied: boiler comfort
}
