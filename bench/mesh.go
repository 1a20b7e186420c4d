package main

func meshSuite(*session) {}
