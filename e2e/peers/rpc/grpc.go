package main

import (
	"context"
	"net"
	"runtime"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// The settings of gRPC's own benchmarks for a fast network: wide fixed windows,
// large buffers, and workers in place of a goroutine for each call.
const (
	windowBytes = 16 << 20
	bufferBytes = 128 << 10
)

func serveGRPC(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	server := grpc.NewServer(grpc.InitialWindowSize(windowBytes), grpc.InitialConnWindowSize(windowBytes),
		grpc.ReadBufferSize(bufferBytes), grpc.WriteBufferSize(bufferBytes), grpc.NumStreamWorkers(uint32(runtime.NumCPU())))
	// any: gRPC's handler type has it.
	echo := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		req := new(wrapperspb.BytesValue)
		return req, decode(req)
	}
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "Echo", Methods: []grpc.MethodDesc{{MethodName: "Echo", Handler: echo}}}, nil)
	return server.Serve(listener)
}

type grpcCaller struct {
	callsOnly
	conn *grpc.ClientConn
}

func dialGRPC(address string) (grpcCaller, error) {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithInitialWindowSize(windowBytes), grpc.WithInitialConnWindowSize(windowBytes),
		grpc.WithReadBufferSize(bufferBytes), grpc.WithWriteBufferSize(bufferBytes))
	return grpcCaller{conn: conn}, err
}

func (c grpcCaller) CallInto(ctx context.Context, _ string, req, _ []byte) ([]byte, error) {
	reply := new(wrapperspb.BytesValue)
	err := c.conn.Invoke(ctx, "/Echo/Echo", wrapperspb.Bytes(req), reply)
	return reply.GetValue(), err
}
