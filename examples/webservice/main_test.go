package main

func Example() {
	main()
	// Output:
	// The mailer throttles one notification, refuses one, and loses its answer to one.
	// finished 4, given up 1, breaker open false, rate limit 200
	// The mailer goes down, and the breaker opens.
	// It comes back, and an operator lowers the rate.
	// finished 10, given up 1, breaker open false, rate limit 50
	// Stopped. Mails sent: 9
}
