package main

func Example() {
	main()
	// Output:
	// From words:
	// be 2
	// not 1
	// or 1
	// to 2
	// From lines:
	// boat 2
	// row 4
	// your 2
}
