package main

func netsSuite(*session) {}
