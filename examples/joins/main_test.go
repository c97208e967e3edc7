package main

func Example() {
	main()
	// Output:
	// bills: order-1 a lamp was paid by card
	// bills: order-2 a desk is unpaid
	// bills: order-3 a chair was paid by transfer
	// labels: order-1 the stand to Oslo
	// labels: order-1 the shade to Bergen
}
