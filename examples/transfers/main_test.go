package main

func Example() {
	main()
	// Output:
	// ann 700
	// bob 350
	// cat 150
	// bank-refused: cat {"to":"ann","cents":9999} [perkey-error: the account has too little money]
	// a query for cat: 150
}
