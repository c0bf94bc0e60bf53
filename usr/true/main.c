/* Does nothing, successfully: the cheapest program to spawn. */
int main(void)
{
    return 0;
}
