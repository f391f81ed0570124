package straddle.spark;

/** Where one process sends its recording. Only its shipping thread calls, and may be held up. */
interface Destination {
    /** Options for the agent, which the user's own override. */
    String options();

    /**
     * Sends what is new in the file. After a failure, the next call goes on from the same place.
     * {@code isWhole} says that the file will not grow again.
     */
    void ship(GrowingJfr file, boolean isWhole) throws Exception;

    /** Says that nothing more will come. */
    void finish() throws Exception;
}
