package main

func Example() {
	main()
	// Output:
	// reminders: ann ["tea","cups"]
	// reminders: cat ["milk"]
}
