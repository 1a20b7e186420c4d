package main

func netSet() {}
