package link_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/postern-relay/postern/link"
)

// Two devices pair, and one sends the other a message. Here both are in one
// process, and the code goes over a channel instead of through a person.
func Example() {
	ctx := context.Background()
	appURL, dir, cleanUp := startRelay() // "postern serve" prints such a URL
	defer cleanUp()

	desktop, err := link.Open(filepath.Join(dir, "desktop"), link.Options{})
	check(err)
	defer desktop.Close()
	laptop, err := link.Open(filepath.Join(dir, "laptop"), link.Options{})
	check(err)
	defer laptop.Close()

	invitations, sent := make(chan link.Invitation), make(chan error)
	go func() {
		toLaptop, err := desktop.Pair(ctx, "laptop", appURL, func(i link.Invitation) { invitations <- i })
		check(err)
		_, err = toLaptop.Send(ctx, link.Text("the build is done"))
		sent <- err
	}()

	invitation := <-invitations
	toDesktop, err := laptop.Join(ctx, "desktop", invitation.Relay, invitation.Code)
	check(err)
	check(<-sent)

	check(toDesktop.Receive(ctx, link.ReceiveOptions{}, func(_ context.Context, m *link.Message) error {
		_, err := io.Copy(os.Stdout, m.Body)
		return err
	}))
	// Output: the build is done
}

// A key makes it safe to send again when a program does not know how far its
// last run got, and gives the message's state.
func ExampleLink_Send_key() {
	ctx := context.Background()
	sender, receiver, cleanUp := pairedLinks()
	defer cleanUp()

	m := link.Text("invoice 1042 is paid")
	m.Key = "invoice-1042"
	for range 2 {
		result, err := sender.Send(ctx, m)
		check(err)
		fmt.Println("repeats left out:", result.Repeated)
	}

	check(receiver.Receive(ctx, link.ReceiveOptions{}, printMessage))
	check(sender.Wait(ctx))
	state, err := sender.State(ctx, m.Key)
	check(err)
	fmt.Println(state)
	// Output:
	// repeats left out: 0
	// repeats left out: 1
	// invoice 1042 is paid
	// receipted
}

// A device that was away gets only the newest of the messages with one label.
func ExampleLink_Send_supersedes() {
	ctx := context.Background()
	sender, receiver, cleanUp := pairedLinks()
	defer cleanUp()

	for _, report := range []string{"90% full", "95% full", "40% full"} {
		m := link.Text(report)
		m.Supersedes = "disk"
		_, err := sender.Send(ctx, m)
		check(err)
	}
	check(receiver.Receive(ctx, link.ReceiveOptions{}, printMessage))
	// Output: 40% full
}

func ExampleFile() {
	ctx := context.Background()
	sender, receiver, cleanUp := pairedLinks()
	defer cleanUp()

	result, err := sender.Send(ctx, link.File("doc.go"))
	check(err)
	if result.Delay != nil {
		log.Print(result.Delay) // the file is safe, and the next flush carries on
	}

	check(receiver.Receive(ctx, link.ReceiveOptions{}, func(_ context.Context, m *link.Message) error {
		fmt.Println("saved", filepath.Base(m.Path))
		return nil
	}))
	// Output: saved doc.go
}

func ExampleLink_Follow() {
	sender, receiver, cleanUp := pairedLinks()
	defer cleanUp()
	_, err := sender.Send(context.Background(), link.Text("hello"))
	check(err)

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	err = receiver.Follow(ctx, link.ReceiveOptions{}, func(ctx context.Context, m *link.Message) error {
		defer stop() // a real program would go on until a signal
		return printMessage(ctx, m)
	})
	switch {
	case errors.Is(err, link.ErrUnpaired):
		fmt.Println("the other device has ended the link")
	case !errors.Is(err, context.Canceled):
		check(err)
	}
	// Output: hello
}

func printMessage(_ context.Context, m *link.Message) error {
	text, err := io.ReadAll(m.Body)
	fmt.Printf("%s\n", text)
	return err
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
