// Command tcpecho returns what it is sent over TCP, with no protocol. It is the
// floor beside which the benchmarks set Seamgate:
//
//	tcpecho HOST:PORT
package main

import (
	"log"
	"net"
	"os"
)

const bufferBytes = 256 << 10

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: tcpecho HOST:PORT")
	}
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go echo(conn)
	}
}

// echo reads the bytes, as a service would; io.Copy would splice them.
func echo(conn net.Conn) {
	defer conn.Close()
	buf := make([]byte, bufferBytes)
	for {
		n, err := conn.Read(buf)
		if err == nil {
			_, err = conn.Write(buf[:n])
		}
		if err != nil {
			return
		}
	}
}
