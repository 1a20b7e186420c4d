package main

func embedSet() {}
