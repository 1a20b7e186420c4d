package main

func radioSuite(*session) {}
