package main

func vectorsSuite(*session) {}
