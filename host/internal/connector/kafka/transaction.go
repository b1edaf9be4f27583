package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// Offsets are those of one topic that a transaction commits.
type Offsets = kmsg.TxnOffsetCommitRequestTopic

// An abortedError says that a transaction is known to have had no effect, and that the producer can go on.
type abortedError struct{ error }

func (e abortedError) Unwrap() error { return e.error }

// TopicAtFault reports whether Transact has aborted because of a record or its topic. The producer can then go on.
func TopicAtFault(err error) bool {
	return errors.As(err, new(abortedError)) && (refusable(err) || isAny(err, kerr.TopicAuthorizationFailed,
		kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.NotEnoughReplicas))
}

func (p *Producer) findCoordinator(ctx context.Context, group string) error {
	found := kadm.NewClient(p.Client).FindGroupCoordinators(ctx, group)[group]
	if found.Err != nil {
		return fmt.Errorf("finding group %s: %w", group, withMessage(found.Err, found.ErrMessage))
	}
	p.coordinators[group] = p.Broker(int(found.NodeID))
	return nil
}

// Fence ends what an earlier producer of the same name has left open, and makes its later transactions fail.
func (p *Producer) Fence(ctx context.Context) error {
	// franz-go would find the coordinator by itself, but drops the broker's explanation of a failure.
	err := WhenReady(ctx, func() error {
		found := kadm.NewClient(p.Client).FindTxnCoordinators(ctx, p.owner)[p.owner]
		return withMessage(found.Err, found.ErrMessage)
	})
	if err == nil {
		_, _, err = p.ProducerID(ctx)
	}
	if err != nil {
		return fmt.Errorf("starting transactions as %s: %w", p.owner, err)
	}
	return nil
}

// FindGroup finds a group's coordinator, and which kind of transactions the cluster has.
func (p *Producer) FindGroup(ctx context.Context, group string) error {
	// A new cluster has no coordinators until it has been asked for one.
	if err := WhenReady(ctx, func() error { return p.findCoordinator(ctx, group) }); err != nil {
		return err
	}
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "brume", "1"
	versions, err := req.RequestWith(ctx, p.coordinators[group])
	if err != nil {
		return err
	}
	offered := slices.ContainsFunc(versions.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	})
	// franz-go keeps to the older kind too if max_version is below Kafka 4.0, whose Produce has version 12.
	p.implicit = offered && allows(p.OptValue(kgo.MaxVersions).(*kversion.Versions), kmsg.Produce, 12)
	return nil
}

// Transact commits records together with the offsets of groups for which FindGroup has been called.
func (p *Producer) Transact(ctx context.Context, groups map[string][]Offsets, records ...[]Pending) error {
	if err := p.BeginTransaction(); err != nil {
		return err
	}
	id, epoch, err := p.ProducerID(ctx)
	if err != nil {
		return err
	}
	// The offsets travel beside the records, so they add no round trip of their own.
	noted := make(chan error, 1)
	sending, giveUp := context.WithCancel(ctx)
	defer giveUp()
	go func() {
		for group, topics := range groups {
			if err := p.addOffsets(ctx, id, epoch, group, topics); err != nil {
				if !errors.As(err, new(*kerr.Error)) {
					giveUp() // the link is down, and the client would keep trying in silence
				}
				noted <- fmt.Errorf("marking progress in group %s: %w", group, err)
				return
			}
		}
		noted <- nil
	}()
	_, err = p.send(sending, nil, records...)
	if noteErr := <-noted; noteErr != nil && (err == nil || errors.Is(err, context.Canceled)) {
		err = noteErr
	}
	if err == nil && p.beforeCommit != nil {
		err = p.beforeCommit(ctx)
	}
	if err != nil {
		// Readers wait for an open transaction, so it is not left to time out.
		switch abortErr := p.EndTransaction(ctx, kgo.TryAbort); {
		case abortErr == nil:
			return abortedError{err}
		case refusable(err):
			return fmt.Errorf("aborting a transaction: %w", abortErr)
		}
		return err
	}
	if err := p.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("committing a transaction: %w", err)
	}
	return nil
}

// offsetsRequest holds a request to the version that suits the cluster's kind of transactions.
type offsetsRequest struct {
	*kmsg.TxnOffsetCommitRequest
	version int16
}

func (r offsetsRequest) MaxVersion() int16 { return r.version }

// addOffsets adds a group's offsets to the open transaction.
func (p *Producer) addOffsets(ctx context.Context, id int64, epoch int16, group string, topics []Offsets) error {
	req := offsetsRequest{kmsg.NewPtrTxnOffsetCommitRequest(), 5}
	if !p.implicit {
		req.version = 4
		add := kmsg.NewPtrAddOffsetsToTxnRequest()
		add.TransactionalID, add.Group, add.ProducerID, add.ProducerEpoch = p.owner, group, id, epoch
		err := WhenReady(ctx, func() error {
			resp, err := add.RequestWith(ctx, p)
			if err != nil {
				return err
			}
			return kerr.ErrorForCode(resp.ErrorCode)
		})
		if err != nil {
			return err
		}
	}
	req.TransactionalID, req.Group, req.ProducerID, req.ProducerEpoch, req.Topics = p.owner, group, id, epoch, topics
	return WhenReady(ctx, func() error {
		resp, err := p.coordinators[group].Request(ctx, req)
		if err != nil {
			return err
		}
		answered := resp.(*kmsg.TxnOffsetCommitResponse).Topics
		if len(answered) != len(topics) || len(answered[0].Partitions) == 0 {
			return errors.New("the broker's answer leaves out an offset")
		}
		for _, t := range answered {
			for _, partition := range t.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
		// The coordinator has moved, or a broker's own link has failed. The transaction can go on.
		if isAny(err, kerr.NotCoordinator, kerr.CoordinatorNotAvailable, kerr.NetworkException, kerr.RequestTimedOut) {
			return cmp.Or(p.findCoordinator(ctx, group), fmt.Errorf("%w: %w", kerr.CoordinatorNotAvailable, err))
		}
		return err
	})
}
